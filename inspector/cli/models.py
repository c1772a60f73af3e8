"""inspector models"""

import json

from inspector.cli import terminal
from inspector.cli.options import Config, Json
from inspector.settings import load_settings


def models(as_json: Json = False, config: Config = None) -> None:
    """List the models: what each gives, what it downloads, and how it was verified."""
    from inspector.describe import describe_models

    for model in describe_models(load_settings(config)):
        if as_json:
            print(json.dumps(model, default=str))
            continue
        weights = [model["checkpoint"], model["download"], model["licence"]]
        options = [f"{key}={json.dumps(value, default=str)}" for key, value in model["options"].items()]
        terminal.result(f"{model['name']}: {model['gives']}")
        terminal.result(f"  weights   {', '.join(filter(None, weights))}")
        if options:
            terminal.result(f"  options   {', '.join(options)}")
        terminal.result(f"  verified  {model['verified']}")
    if not as_json:
        terminal.result("Name any other transformers encoder or codec as hf=ORG/NAME or hf=FOLDER.")
