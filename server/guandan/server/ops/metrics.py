"""The server's Prometheus metrics. Every label takes its values from a closed set."""

from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from guandan.server.errors import STATUS_CODES
from guandan.v1.events_pb2 import ActionSource

ACTION_SOURCE_NAMES: dict[int, str] = {
    n: name.removeprefix("ACTION_SOURCE_").lower() for name, n in ActionSource.items() if n
}
_LATENCY_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0]


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        self.matches = self._gauge("matches", "Live matches.", "state")
        self.unreadable_matches = self._gauge("unreadable_matches", "Matches set aside after a failure.")
        ended = self._counter("matches_ended", "Matches that ended.", "state")
        self.matches_ended = {state: ended.labels(state) for state in ("finished", "aborted")}

        actions = self._counter("actions", "Committed actions.", "source")
        self.actions = {source: actions.labels(name) for source, name in ACTION_SOURCE_NAMES.items()}
        refusals = self._counter("refusals", "Refused calls and answers.", "reason")
        self.refusals = {reason: refusals.labels(reason) for reason in STATUS_CODES}
        self.calls = self._counter("calls", "Calls received.", "method")
        self.commit_failures = self._counter("commit_failures", "Commits that the store did not take.")
        self.database_up = self._gauge("database_up", "0 while the database fails.")
        self.database_rewinds = self._counter("database_rewinds", "Times that the database lost acknowledged writes.")
        self.worker_queue = self._gauge("worker_queue", "Moves and hints that wait for a worker.")
        self.reviews_waiting = self._gauge("reviews_waiting", "Deals that wait for their review, or are in it.")
        self.worker_restarts = self._counter("worker_restarts", "Worker processes that died or hung.")
        self.forwarded_calls = self._counter("forwarded_calls", "Calls sent on to the replica that owns their match.")
        self.replicas = self._gauge("replicas", "Replicas that hold a lease.")
        self.replicas.set(1)
        self.unreachable_replicas = self._gauge("unreachable_replicas", "Those of them that this one has no link to.")
        self.open_streams = self._gauge("open_streams", "Open streams.", "kind")

        self.ladder_jobs = self._gauge("ladder_jobs", "Ladders' checks and encounters.", "state")
        self.ladder_oldest_job = self._gauge("ladder_oldest_job_seconds", "The age of the oldest job that waits.")
        self.ladder_runners = self._gauge("ladder_runners", "Runners that have called lately.")
        self.ladders_without_runner = self._gauge("ladders_without_runner", "Ladders that have work and no runner.")
        self.ladder_submissions = self._counter("ladder_submissions", "Bots submitted to ladders.")
        jobs = self._counter("ladder_jobs_ended", "Attempts at jobs that ended.", "kind", "outcome")
        self.ladder_jobs_ended = {
            labels: jobs.labels(*labels) for labels in product(("check", "encounter"), ("done", "disturbed", "expired"))
        }

        self.action_latency = self._histogram("action_latency", "From receiving an action to having it on disk.")
        self.commit_latency = self._histogram("commit_latency", "The time that one group commit takes.")
        self.event_loop_lag = self._histogram("event_loop_lag", "How late the event loop runs a timer.")

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"guandan_{name}", meaning, labels, registry=self.registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"guandan_{name}_total", meaning, labels, registry=self.registry)

    def _histogram(self, name: str, meaning: str) -> Histogram:
        return Histogram(f"guandan_{name}_seconds", meaning, buckets=_LATENCY_BUCKETS, registry=self.registry)
