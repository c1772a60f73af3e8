"""What a Hugging Face Space runs. Datasets and models go in an `inspector.toml` beside this file."""

import os
import sys

from inspector.cli import main

if __name__ == "__main__":
    if os.environ.get("INSPECTOR_PASSWORD"):
        login = ["--auth", "inspector"]
    elif os.environ.get("INSPECTOR_NO_AUTH") == "1":
        login = ["--no-auth"]
    else:
        sys.exit("In the Space's settings, add the secret INSPECTOR_PASSWORD, or the variable INSPECTOR_NO_AUTH=1.")
    if not os.environ.get("INSPECTOR_DATA"):
        print("Verdicts will be lost when this Space stops. Point INSPECTOR_DATA at a bucket.", file=sys.stderr)
    sys.exit(main(["serve", "--host", "0.0.0.0", *login, *sys.argv[1:]]))
