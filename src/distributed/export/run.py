"""Runs queries.sql on a local Flink cluster: pip install apache-flink, then python run.py [PARALLELISM]."""

import re
import sys
from pathlib import Path

from pyflink.table import EnvironmentSettings, TableEnvironment  # type: ignore[import-not-found, unused-ignore]

flink = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
settings = flink.get_config()
settings.set("parallelism.default", sys.argv[1] if len(sys.argv) > 1 else "2")
settings.set("taskmanager.memory.network.min", "256m")
settings.set("taskmanager.memory.network.max", "256m")
for address in ("jobmanager.bind-host", "taskmanager.bind-host", "rest.bind-address", "rest.address"):
    settings.set(address, "127.0.0.1")

script = re.sub(r"(?m)^--.*\n", "", Path(__file__).with_name("queries.sql").read_text(encoding="utf-8"))
for statement in script.strip().removesuffix(";").split(";\n\n"):
    if setting := re.fullmatch(r"\s*SET '(.*)' = '(.*)'", statement):
        settings.set(*setting.groups())
    else:
        flink.execute_sql(statement).wait()
