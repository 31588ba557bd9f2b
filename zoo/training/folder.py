"""A run's folder, from the first look at it until the run ends."""

import shutil
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from zoo import runs
from zoo.errors import ZooError
from zoo.files import atomic_write
from zoo.runs import Job


class RunFolder(ExitStack):
    """Holds the folder's lock. Nothing is written before `claim`, so a refusal leaves no trace.

    path:    None until a numbered folder has been made.
    earlier: the job that the folder holds, if its run is being resumed.
    """

    def __init__(self, recipe: str, out: Path | None, resume: bool) -> None:
        super().__init__()
        self.recipe, self.path, self.resume = recipe, out, resume
        self.earlier: Job | None = None

    def __enter__(self) -> "RunFolder":
        if self.resume:
            self.path = self._to_resume()
            self.enter_context(runs.locked(self.path))
        elif self.path:
            runs.require_free(self.path)
        return self

    @property
    def kept_start(self) -> Path | None:
        """The folder's copy of the starting model, which outlives a move of the original."""
        return self.path / runs.START if self.path and (self.path / runs.START).exists() else None

    def claim(self, job: Job, start: Path | None) -> Path:
        """Make the folder this run's, and put its job and starting model there."""
        if not (self.path and self.resume):
            self.path = self.path or runs.new_run_folder(self.recipe)
            self.enter_context(runs.locked(self.path))
            runs.require_free(self.path)  # Again, now that no other run can take it.
        self._job = job if self.earlier else replace(job, started=time.time())
        if not self.earlier or job.settings["epochs"] >= self.earlier.settings["epochs"]:
            runs.write_job(self.path, self._job)
        if start and not self.kept_start:
            with atomic_write(self.path / runs.START) as partial:
                shutil.copyfile(start, partial)
        return self.path

    def finish(self) -> None:
        """Record when the model was saved."""
        assert self.path
        runs.write_job(self.path, replace(self._job, finished=time.time()))

    def _to_resume(self) -> Path:
        folder = self.path or runs.newest_run(self.recipe)
        if not folder or not folder.exists():
            where = self.path or f"of {self.recipe} under ./runs"
            raise ZooError(f"There is no run {where} to resume. Leave out --resume to start one.")
        self.earlier = runs.read_job(folder)
        if not self.earlier:
            runs.require_free(folder)
        elif self.earlier.recipe != self.recipe:
            raise ZooError(
                f"Cannot resume {folder}: its model is {self.earlier.recipe}, not {self.recipe}."
            )
        return folder
