"""Downloading the tree, and replaying one."""

from fastapi import APIRouter, Response

from phenolens.phenotyping.replaying.replay import read_tree, replay
from phenolens.phenotyping.replaying.tree_file import TreeFile
from phenolens.server.context import AllJobs, Now, Work
from phenolens.server.jobs import JobStatus
from phenolens.server.uploads import Upload
from phenolens.tasks.runner import Runner

router = APIRouter()


@router.get("/tree-file")
def tree_file(now: Now) -> Response:
    return Response(TreeFile.of(now).model_dump_json(indent=1), media_type="application/json")


@router.post("/replay")
def start_replay(upload: Upload, work: Work, jobs: AllJobs) -> JobStatus:
    """The job's result has `facts` by heading, and `left_out` and `warnings` as lines of text."""
    tree = read_tree(upload.content, upload.name)

    def run(runner: Runner) -> dict[str, object]:
        done = replay(work, tree, runner=runner)
        left_out, warnings = (list(map(str, problems)) for problems in (done.left_out, done.warnings))
        return {"facts": done.summary(), "left_out": left_out, "warnings": warnings}

    return jobs.start("Replay", run, key=f"replay {hash(upload.content)}")
