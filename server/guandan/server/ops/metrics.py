"""The server's Prometheus metrics. Every label takes its values from a closed set."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from guandan.server.errors import STATUS_CODES
from guandan.v1.events_pb2 import ActionSource

_LATENCY_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0]


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        self.matches = Gauge("guandan_matches", "Live matches.", ["state"], registry=self.registry)
        self.unreadable_matches = Gauge(
            "guandan_unreadable_matches", "Matches set aside after a failure.", registry=self.registry
        )
        ended = self._counter("matches_ended", "Matches that ended.", "state")
        self.matches_ended = {state: ended.labels(state) for state in ("finished", "aborted")}

        actions = self._counter("actions", "Committed actions.", "source")
        self.actions: dict[int, Counter] = {
            source: actions.labels(name.removeprefix("ACTION_SOURCE_").lower())
            for name, source in ActionSource.items()
            if source
        }
        refusals = self._counter("refusals", "Refused calls and answers.", "reason")
        self.refusals = {reason: refusals.labels(reason) for reason in STATUS_CODES}
        self.calls = self._counter("calls", "Calls received.", "method")
        self.commit_failures = self._counter("commit_failures", "Commits that the store did not take.")
        self.database_up = Gauge("guandan_database_up", "0 while the database fails.", registry=self.registry)
        self.database_rewinds = self._counter("database_rewinds", "Times that the database lost acknowledged writes.")
        self.worker_queue = Gauge(
            "guandan_worker_queue", "Moves and hints that wait for a worker.", registry=self.registry
        )
        self.worker_restarts = self._counter("worker_restarts", "Worker processes that died or hung.")
        self.forwarded_calls = self._counter("forwarded_calls", "Calls sent on to the replica that owns their match.")
        self.replicas = Gauge("guandan_replicas", "Replicas that hold a lease.", registry=self.registry)
        self.replicas.set(1)
        self.open_streams = Gauge("guandan_open_streams", "Open streams.", ["kind"], registry=self.registry)

        self.action_latency = self._histogram("action_latency", "From receiving an action to having it on disk.")
        self.commit_latency = self._histogram("commit_latency", "The time that one group commit takes.")
        self.event_loop_lag = self._histogram("event_loop_lag", "How late the event loop runs a timer.")

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"guandan_{name}_total", meaning, labels, registry=self.registry)

    def _histogram(self, name: str, meaning: str) -> Histogram:
        return Histogram(f"guandan_{name}_seconds", meaning, buckets=_LATENCY_BUCKETS, registry=self.registry)
