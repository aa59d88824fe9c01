"""The Prefect flows, and the workers that they feed. Nothing else in crackkit imports Prefect."""

import os

# Prefect reads these as it is imported. They are inherited by every process that a flow starts.
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
}
for _name, _value in NO_TELEMETRY.items():
    os.environ.setdefault(_name, _value)
