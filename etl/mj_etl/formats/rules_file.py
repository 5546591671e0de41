"""From a `--rules` on the command line to the ruleset."""

import os
from pathlib import Path

from mj_common.errors import UsageError
from mj_common.files import expanded
from mj_common.toml import read_settings
from mj_engine.rules.ruleset import RULE_NAMES, Rules, rules_from_text


def load_rules(rules: str | Path) -> Rules:
    """A preset, perhaps with changes as in `majsoul@kiriage=true`, or a TOML file that alters one.

    The file names its preset as `preset = "majsoul"`; by default that is `tenhou`.
    """
    is_file = str(rules).lower().endswith(".toml") or os.path.isfile(expanded(rules))  # noqa: PTH113
    try:
        if not is_file:
            return rules_from_text(str(rules))
        listed = f"The settings are preset, {', '.join(RULE_NAMES)}."
        changes = read_settings(Path(rules), ("preset", *RULE_NAMES), listed)
        return rules_from_text(str(changes.pop("preset", "tenhou"))).altered(changes)
    except ValueError as error:
        raise UsageError(f"{rules if is_file else '--rules'}: {error}.") from error
