"""`python app.py` is `inspector serve`. A Hugging Face Space can run it too, but `space/` is the way to make one."""

import os
import sys

from inspector.cli import main

if __name__ == "__main__":
    login = ["--auth", "inspector"] if os.environ.get("INSPECTOR_PASSWORD") else []
    login = login or ["--no-auth"] * (os.environ.get("INSPECTOR_NO_AUTH") == "1")
    in_a_space = ["--host", "0.0.0.0", *login] if os.environ.get("SPACE_ID") else []
    sys.exit(main(["serve", *in_a_space, *sys.argv[1:]]))
