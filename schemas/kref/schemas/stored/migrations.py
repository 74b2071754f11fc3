"""How the documents of each released format become those of the next.

A step works on plain JSON, and not on the models, which go on changing after it is written.
"""

from collections.abc import Callable
from typing import Any

Tables = dict[str, dict[str, Any]]
"""The JSON documents of a store, by table and name. The journal is a table too, by number."""


def _list_frames_with_a_revision(tables: Tables) -> None:
    if listed := tables["meta"].get("frames"):
        listed["revision"] = 1
        listed["frames"] = [{"replaced": None, "since": None} | entry for entry in listed["frames"]]


def _split_the_leaders_books(tables: Tables) -> None:
    meta = tables["meta"]
    meta.pop("bulletin", None)
    for table in "sample", "held":
        for row in tables[table].values():
            row["quarantined"] = row.pop("suspect", False)
    if (books := meta.get("totals")) is None:
        return
    old, warmup = books["progress"], books["warmup"]
    onsets, incidents = old["policy"]["onsets"], old["incidents"]
    if "foreign" in onsets:
        onsets["unmatched"] = onsets.pop("foreign")
    surge = onsets.pop("incident", {"began": None, "fields": []})
    # Its time was the greatest ever seen, which may be a wrong one. Records will set it anew.
    clocks: dict[str, Any] = {"partitions": {}, "time": None, "lateness": [0] * 13, "grace": 2000}
    clocks |= {"lost_until": 0, "heard_at": 0}
    offered = len(tables["sample"]) if warmup["began"] else 0
    meta["totals"] = old["totals"]
    tables["incidents"] = {str(each["id"]): _closed(each) for each in incidents["listed"]}
    meta["overview"] = meta.get("overview", {}) | {"incidents": [*tables["incidents"].values()]}
    meta["progress"] = {
        "records": old["now"]["records"],
        "clock": None,
        "clocks": clocks,
        "age": 4 * old["age"],
        "warmup": {"began": warmup["began"], "records": offered, "heard": warmup["heard"]},
        "offered": old["offered"],
        "settings": books["settings"],
        "symptoms": old["policy"],
        "surge": {
            "excess": incidents["excess"],
            "share": incidents["share"],
            "began": surge["began"],
            "last": incidents["surged"],
            "fields": dict.fromkeys(surge["fields"], 1),
        },
        "rejections": {},
    }


def _closed(incident: dict[str, Any]) -> dict[str, Any]:
    """One that was open has no series to end it. If its cause lasts, they open another."""
    named = ", ".join(list(incident["fields"])[:3]) or "several fields"
    return incident | {
        "opened": incident["start"],
        "ongoing": False,
        "severity": "alert",
        "kind": "records",
        "resolution": None if incident["ongoing"] else "recovered",
        "title": f"Records with unusual {named}",
        "slice": {},
    }


def _complete_the_journal(tables: Tables) -> None:
    for entry in tables["journal"].values():
        summary = entry["summary"]
        summary["anomalies"] = (summary.pop("flagged") or {"points": []})["points"]
        summary["partitions"] = {
            name: {"times": [], "caught_up": False, "lost": False} for name in entry.pop("heard")
        }
        del summary["time"], entry["awaited"]
        summary |= {"clock": None, "reject_reason": None, "unmatched": 0}
        summary |= {"groups": [], "rare": [], "tallies": [], "examples": {}}
        entry |= {"inputs": [], "waits": False, "policy": ""}


def _keep_the_offsets_of_the_latest_topic(tables: Tables) -> None:
    for partition, mark in tables["counted"].items():
        suffix = mark.get("latest", "")
        # Of a topic that was made again, format 1 kept only the digest of the id: its suffix.
        upgraded = [id for id, its in mark.get("aliases", {}).items() if its == suffix]
        counted = mark.get("counted", {}).get(suffix, 0)
        tables["counted"][partition] = {
            "position": counted,
            "counted": counted,
            "epoch": None,
            "topic_id": upgraded[-1] if upgraded else suffix or mark.get("first"),
            "generation": int(bool(suffix)),
            "suffix": suffix,
            "group": None,
        }


STEPS: dict[int, list[Callable[[Tables], None]]] = {
    1: [
        _split_the_leaders_books,
        _complete_the_journal,
        _list_frames_with_a_revision,
        _keep_the_offsets_of_the_latest_topic,
    ],
}
"""By the format that they start from."""
