"""Looking for a gate. Saving one is an edit."""

from fastapi import APIRouter
from pydantic import BaseModel, FiniteFloat

from phenolens.phenotyping.gating.histogram import (
    GateHistogram,
    GateSummary,
    GateTrial,
    gate_histogram,
    gate_summaries,
    try_gate,
)
from phenolens.phenotyping.scales import ScaleName
from phenolens.phenotyping.scope import Scope
from phenolens.server.context import Now

router = APIRouter(prefix="/gating")


class SummaryRequest(BaseModel):
    scope: Scope
    image: str


class HistogramRequest(BaseModel):
    scope: Scope
    feature: str
    scale: ScaleName | None = None


class TrialRequest(BaseModel):
    scope: Scope
    feature: str
    threshold: FiniteFloat


@router.post("/summaries")
def summaries(request: SummaryRequest, now: Now) -> list[GateSummary]:
    return gate_summaries(now, request.scope.shown(now), request.image)


@router.post("/histogram")
def distribution(request: HistogramRequest, now: Now) -> GateHistogram:
    return gate_histogram(now, request.scope.shown(now), request.feature, request.scale)


@router.post("/trial")
def trial(request: TrialRequest, now: Now) -> GateTrial:
    return try_gate(now, request.scope.shown(now), request.feature, request.threshold)
