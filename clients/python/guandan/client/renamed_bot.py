"""A bot whose file's name cannot be a module's runs under this name. Its worker processes get that file from here."""

from guandan.client.host import import_renamed_bot

import_renamed_bot(__name__)
