"""The two scenarios. The first was tuned to resemble the published account."""

from pathlib import Path

from acb.places import FAULTY_SAMPLE, SAMPLE
from simulator.account import Chat, Simulation
from simulator.screens import screens

SHORT = Chat(turns=5, tool_rounds=(0,))
BRIEF = Chat(turns=2, tool_rounds=(1,), step_tokens=200)
MEDIUM = Chat(turns=5, step_tokens=2400)


def like_published() -> Simulation:
    long = [Chat(turns, step_tokens=1900) for turns in (54, 27, 36, 30, 45, 21, 24)]
    chats = [
        long[0],
        MEDIUM,
        SHORT,
        long[1],
        long[2],
        BRIEF,
        long[3],
        SHORT,
        long[4],
        SHORT,
        SHORT,
        MEDIUM,
        MEDIUM,
        long[5],
        long[6],
    ]
    simulation = Simulation(seed=4)
    simulation.play(chats)
    return simulation


def planted_faults() -> Simulation:
    """A clock sits in the character card for the first six chats, and is then taken out."""
    clocked = [
        Chat(turns, fault="prefix_changed", hours_before=20) for turns in (12, 5, 14, 6, 12, 4)
    ]
    later = [Chat(12, hours_before=48), Chat(5, hours_before=2), Chat(6, hours_before=3), Chat(13)]
    faults = [
        Chat(10, fault=fault)
        for fault in ("expired", "model_switch", "history_rewritten", "unreported")
    ]
    simulation = Simulation(seed=2)
    simulation.play(clocked + later + faults)
    return simulation


def write_samples(folder: Path) -> None:
    like_published().backup.write(folder / SAMPLE.name)
    planted_faults().backup.write(folder / FAULTY_SAMPLE.name)
    (folder / "screens").mkdir(exist_ok=True)
    for name, dump in screens().items():
        (folder / "screens" / f"{name}.xml").write_text(dump, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    write_samples(SAMPLE.parent)
