"""The default experiment: models and baselines on matched cases."""

from apps.tabs.contextual_illegality.results import contents
from apps.tabs.contextual_illegality.settings import CompareSettings
from apps.tabs.contextual_illegality.study import Study
from apps.workbench import Checkpoint, Context, Events, Report


def run(settings: CompareSettings, context: Context) -> Events:
    study = Study.of(settings, settings.wordings, settings.edited, settings.pairs)
    modes = study.possible(settings.modes)
    for arm in study.models:
        yield from study.play(arm, modes, context)
        yield (Report if arm is study.models[-1] else Checkpoint)(**contents(study, editable=True))
