"""The table of cells and the profile card."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from phenolens.phenotyping.card import ProfileCard, profile_card
from phenolens.phenotyping.recipes import Recipe
from phenolens.phenotyping.scope import Scope
from phenolens.phenotyping.table import ColumnKind, TablePage, column_kinds, table_page
from phenolens.server.context import Now

router = APIRouter()


class TableColumn(BaseModel):
    name: str
    kind: ColumnKind


class PageRequest(BaseModel):
    scope: Scope
    columns: list[str] = Field(max_length=200)
    sort: str | None = None
    descending: bool = False
    start: int = Field(ge=0)
    count: int = Field(ge=0, le=1000)


class CardRequest(BaseModel):
    recipe: Recipe
    parent: int
    seed: int = Field(default=0, ge=0)


@router.get("/table/columns")
def columns(now: Now) -> list[TableColumn]:
    return [TableColumn(name=name, kind=kind) for name, kind in column_kinds(now).items()]


@router.get("/table/classes")
def classes(labelling: str, now: Now) -> list[str]:
    return now.labelling(labelling).classes


@router.post("/table/page")
def page(request: PageRequest, now: Now) -> TablePage:
    return table_page(now, **dict(request))


@router.post("/card")
def card(request: CardRequest, now: Now) -> ProfileCard:
    return profile_card(now, **dict(request))
