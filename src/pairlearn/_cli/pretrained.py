"""The options about pretrained models, for the commands that take a MODEL."""

from pathlib import Path
from typing import Any

from pairlearn._estimators.saving import load
from pairlearn._files.inputs.files import Inputs
from pairlearn._utils.devices import find_device
from pairlearn._utils.errors import InputError


def load_model(path: Path, files: Inputs, given: dict[str, str | None]) -> Any:
    """`given` has the options of `options.pretrained`, by their names in Python."""
    model = load(path)
    encoders = model._result.encoder.pretrained
    used = {each.option for each in encoders} | ({"device"} if encoders else set())
    chosen = {name: value for name, value in given.items() if value is not None}
    if unused := chosen.keys() - used:
        flag = min(unused).replace("_", "-")
        raise InputError(
            f"{path} has no such pretrained model, so --{flag} does not apply. Leave it out."
        )
    if "device" in chosen:
        type(encoders[0]).require()
        find_device(chosen["device"])
    files.photo_column = next((each.name for each in encoders if each.holds == "photo"), None)
    return model.set_params(**chosen, verbose=True) if encoders else model
