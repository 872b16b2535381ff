"""A data worker as a Ray actor, on any node. It may serve several runs at once."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mas.data.service.shipping import Listing, Piece
from mas.data.service.worker import DataJob, DataWorker
from mas.data.threads import THREADS
from mas.journal.code_version import package_digest
from mas.journal.records import Json
from mas.runtime.base import WorkerDied
from mas.runtime.ray.cluster import drop_secrets


class Workspace(DataWorker):
    def __init__(self) -> None:
        import ray

        super().__init__()
        drop_secrets()
        self._node: str = ray.get_runtime_context().get_node_id()

    def introduce(self, cpus: int) -> tuple[str, str]:
        """Its node and its code, once it is ready for work."""
        if cpus:
            os.environ[THREADS] = str(cpus)
        self.warm()
        return self._node, package_digest()

    def on(self, node: str, method: str, *arguments: Any) -> Any:
        """Ray may have restarted this actor between two calls, on a node that has none of the files."""
        if node != self._node:
            raise WorkerDied
        return getattr(self, method)(*arguments)

    def assemble(self, listing: Listing) -> tuple[str, list[str]]:
        """The folder's path on this node, and the contents that it still lacks."""
        from mas.data.service.received import ReceivedFiles

        files = ReceivedFiles()
        return str(files.path_of(listing)), files.assemble(listing)

    def store(self, sender: str, parcel: Sequence[Piece]) -> None:
        from mas.data.service.received import ReceivedFiles

        ReceivedFiles().store(sender, parcel)

    def perform_on_copies(self, job: DataJob, copies: dict[str, str]) -> tuple[Json, bytes | None]:
        """`copies` gives this node's path for a folder of the command's. A failure names the original."""

        def copied(path: str) -> str:
            if path in copies:
                return copies[path]
            folder, name = str(Path(path).parent), Path(path).name
            return str(Path(copies[folder], name)) if folder in copies else path

        added = tuple(table._replace(file=copied(table.file)) for table in job.access.added)
        access = job.access._replace(context=copied(job.access.context), added=added)
        outcome, content = self.perform(job._replace(access=access))
        if failure := outcome.get("failure"):
            for original, copy in copies.items():
                failure["message"] = failure["message"].replace(copy, original)
        return outcome, content
