"""Clustering, as jobs."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from phenolens.learning.clustering import KScore
from phenolens.learning.clustering.fitting import MOST_CLUSTERS
from phenolens.phenotyping.changes import CLUSTER
from phenolens.phenotyping.classes.heat_map import HeatMap, heat_map
from phenolens.phenotyping.clustering import cluster, scan_clusters, split_class
from phenolens.server.context import AllJobs, Now, Work
from phenolens.server.jobs import JobStatus
from phenolens.server.routes.labellings import Made, OneLabelling
from phenolens.tasks.runner import Runner

router = APIRouter(prefix="/clusters")


class Clusterable(BaseModel):
    within: int
    using: list[str] = Field(min_length=1)
    method: Literal["em", "kmeans", "graph"] = "em"


class ClusterRequest(Clusterable):
    name: str
    k: int


class ScanRequest(Clusterable):
    ks: list[int] = Field(max_length=MOST_CLUSTERS)


class SplitRequest(OneLabelling):
    name: str
    k: int


@router.post("")
def start_clustering(request: ClusterRequest, work: Work, jobs: AllJobs) -> JobStatus:
    """The job's result is a `Made`."""
    work.free_labelling(request.name)

    def run(runner: Runner) -> Made:
        return Made.of(cluster(work, **dict(request), runner=runner))

    return jobs.start("Cluster", run, key=f"cluster {request}")


@router.post("/scan")
def start_scan(request: ScanRequest, work: Work, jobs: AllJobs) -> JobStatus:
    """The job's result is a list of `KScore`."""

    def run(runner: Runner) -> list[KScore]:
        return scan_clusters(work, **dict(request), runner=runner)

    return jobs.start("Scan", run, key=f"scan {request}")


@router.post("/split")
def start_split(request: SplitRequest, work: Work, jobs: AllJobs) -> JobStatus:
    """The job's result is a `Made`."""

    def run(runner: Runner) -> Made:
        return Made.of(split_class(work, **dict(request), runner=runner))

    return jobs.start("Split", run, key=f"split {request}")


@router.get("")
def clusterings(now: Now) -> list[str]:
    """The labellings that are clusterings, oldest first."""
    return [name for name, made in now.computed.items() if made.method == CLUSTER]


@router.post("/heat-map")
def marker_heat_map(request: OneLabelling, now: Now) -> HeatMap | None:
    return None if request.is_gone(now) else heat_map(now, request.labelling)
