"""The agents that the kit knows, one record to a file. The facts are as of December 2026."""

import os
import re
from pathlib import Path
from string import Template

from msgspec.structs import replace

from acb.agents import (
    claude_code,
    codex,
    dsh,
    export,
    gemini,
    kimi,
    opencode,
    opensquilla,
    operit,
    operit2,
    pi,
    quorx,
    share,
    table,
    tracelab,
)
from acb.agents.record import Agent
from acb.words import literal, say

LONGEST_NAME = 24  # characters, of an agent that a usage table names
# The first that recognises a file gets it. Usage rows can hold any other key, so they come before
# the agents' logs.
RECORDS = (
    share.AGENT,
    quorx.AGENT,
    opensquilla.AGENT,
    operit2.AGENT,
    operit.AGENT,
    tracelab.AGENT,
    export.AGENT,
    table.AGENT,
    dsh.AGENT,
    opencode.AGENT,
    pi.AGENT,
    gemini.AGENT,
    kimi.AGENT,
    codex.AGENT,
    claude_code.AGENT,
)
AGENTS = {agent.source: agent for agent in RECORDS}
READERS = sorted(
    (reader for agent in RECORDS for reader in agent.readers), key=lambda reader: reader.loose
)


def agent_of(source: str) -> Agent:
    """An agent that only a usage table names gets a usage table's record."""
    if source in AGENTS:
        return AGENTS[source]
    return replace(table.AGENT, source=source, name=literal(source, LONGEST_NAME))


def as_run(agent: Agent, version: str) -> Agent:
    """The record of the program that logged this version."""
    return replace(agent, **agent.relatives.get(version, {}))


def agent_name(source: str, lang: str) -> str:
    if source == export.AGENT.source:
        return say("Usage export", lang)
    return agent_of(source).name or say("Usage table", lang)


def usual_folders() -> dict[str, Path]:
    """Where each agent keeps its history on this computer, whether or not it is installed."""
    variables = {name: value for name, value in os.environ.items() if value}
    places = {name: choices for agent in RECORDS for name, choices in agent.home.places.items()}
    folders = {}
    for name, choices in sorted(places.items()):
        for choice in choices:
            try:
                place = Template(choice).substitute(variables)
            except KeyError:  # its variable is not set
                continue
            folders[name] = Path(os.path.expanduser(place))
            break
    return folders


def version_number(version: str) -> tuple[int, ...]:
    """Versions in the order of their release. A blank one is the empty tuple."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
