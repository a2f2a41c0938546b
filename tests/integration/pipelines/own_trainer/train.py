import configparser
import json
import os
import sys
from pathlib import Path

arguments, config = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True)), configparser.ConfigParser()
config.read(arguments["--pipeline-config"])
run = os.environ["KUBETRAIN_RUN_NAME"]
export = Path(arguments["--train-dir"], run, "export")
export.mkdir(parents=True)
(export / "metrics.json").write_text(json.dumps({"run": run, "steps": config.getint("pipeline", "steps")}))
