"""The name of a bot's module whose file's own name cannot be imported. A worker that imports this gets that file."""

from guandan.client.bot_module import import_in_worker

import_in_worker(__name__)
