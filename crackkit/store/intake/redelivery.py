"""What a folder does to the stored survey whose frames it holds. It may add and correct, but it takes no road away."""

from enum import Enum, auto
from typing import NamedTuple

import pandas as pd

from crackkit.digests import key
from crackkit.errors import CrackkitError
from crackkit.locate.plan import SurveyPlan
from crackkit.store.intake.difference import Difference
from crackkit.store.intake.identity import holds_images
from crackkit.urls import path_or_url


class Verdict(Enum):
    TAKE = auto()  # the folder is now the survey
    KEEP = auto()  # the survey stays as it is
    APART = auto()  # the folder is a survey of its own


def judge(survey_id: str, difference: Difference) -> tuple[Verdict, str | None]:
    """With a note for the summary. Raises CrackkitError where either answer could lose results."""
    before, plan, missing, total = difference.entry, difference.plan, len(difference.missing), len(difference.stored)
    folder, elsewhere = plan.folder, str(plan.folder) != before.source
    cure = f"If the folder is right as it is, take it in the survey's place with crackkit ingest {folder} --replace."
    if not difference.stored["usable"].any():
        return Verdict.TAKE, None
    if elsewhere and _out_of_date(difference):
        stale = f"{folder} does not describe survey {survey_id} as {before.source} does, which came later or says more"
        if difference.added > difference.few:
            raise CrackkitError(f"{stale}, but it has new frames. Put them there. {cure}")
        return Verdict.KEEP, f"{stale}. The survey stays as it is."
    if difference.added and not elsewhere and (changed := set(difference.contradicted) & plan.stated):
        raise CrackkitError(
            f"{folder} has new frames and another {min(changed)}, but still holds frames of survey {survey_id}, whose "
            f"results stay. If this is another drive, copy it into an empty folder. {cure}"
        )
    if not missing:
        return Verdict.TAKE, None
    share = f"{folder} holds {total - missing:,} of the {total:,} frames of survey {survey_id}"
    if difference.shared.all() and not difference.corrected:
        return Verdict.KEEP, f"{share}. The results of all of them stay."
    if missing <= difference.few:
        return Verdict.TAKE, f"{share}, and replaces it."
    if elsewhere and 2 * missing >= total and holds_images(path_or_url(before.source), difference.store, before):
        if difference.restated or difference.added:
            return Verdict.APART, f"{share}, and is counted as another survey."
        return Verdict.KEEP, f"{share}. The survey stays as it is."
    news = " and ".join(["frames"] * (not difference.shared.all()) + difference.corrected)
    raise CrackkitError(
        f"{share}, and differs in its {news}. Taking it would lose the other frames' results, so they stay as they "
        f"are. Put all of the survey's frames in one folder. {cure}"
    )


class Description(NamedTuple):
    """Keys for what a folder's settings say, for which frames it has, and for where they lie."""

    settings: str
    frames: str
    places: str


def description_of(plan: SurveyPlan) -> Description:
    settings = key(plan.info.model_dump(include=set(plan.stated)), plan.rig.to_json())
    parts = (plan.frames[columns] for columns in (["size"], ["chainage_m", "latitude", "longitude"]))
    return Description(settings, *(key(pd.util.hash_pandas_object(part, index=False).tolist()) for part in parts))


def _out_of_date(difference: Difference) -> bool:
    """Whether the folder only says again what a later one has put right, or says nothing at all."""
    before, folder, now = difference.entry, str(difference.plan.folder), description_of(difference.plan)
    described = {name: Description(*keys) for name, keys in before.described.items()}
    latest = described.get(before.source, now)
    if now in described.values() and now != latest and now.frames == latest.frames:
        return True  # however small the correction was
    if was := described.get(folder):
        repeats = was.settings == now.settings and (was.frames != now.frames or was.places == now.places)
    elif folder in before.deliveries:  # last seen by crackkit 0.2, which kept no descriptions
        repeats = folder not in before.twins
    else:
        repeats = now in described.values()
    return (repeats and bool(difference.corrected)) or (difference.unnamed and not difference.plan.stated)
