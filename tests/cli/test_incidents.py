import json

from tests.support.commands import json_lines, run
from tests.support.receivers import Hook
from tests.support.servers import wait_for
from tests.support.service import Replica
from tests.support.traffic import records


def test_an_alert_is_listed_shown_accepted_and_taken_back(tmp_path):
    slow = [{"ms": 900 + n, "kb": 4, "zone": "b", "order": 2**64 + n} for n in range(60)]
    options = "--normal-after-seconds", 3600, "--public-url", "https://kref.example.com/"
    with Hook() as hook, Replica(tmp_path, *options, "--webhook", hook.url) as replica:

        def incidents(*arguments):
            return run("incidents", *arguments, "--port", replica.port)

        assert incidents("list").stderr == "There are no incidents.\n"
        replica.post("/v1/records", records(1500))
        replica.counted(1500)
        replica.post("/v1/records", slow)
        (opened,) = wait_for(lambda: hook.taken)
        assert opened["link"] == "https://kref.example.com/#incident=1"
        assert incidents("accept", 1).stderr.startswith("Incident 1 is accepted.")
        assert incidents("accept", 1).exit_code == 0
        assert json.loads(incidents("list", "--state", "open", "--json").stdout) == []
        assert "alert   accepted       anomalies in ms" in incidents("list").stdout
        assert "\n  ms 929.5 (" in incidents("show", 1).stdout
        assert json_lines(incidents("show", 1, "--records").stdout) == slow

        assert incidents("accept", 1, "--undo").stderr == "Incident 1 is open.\n"
        wait_for(lambda: len(hook.taken) >= 3)
        told = [(each["event"], each["resolution"]) for each in hook.taken[:3]]
        assert told == [("opened", None), ("closed", "accepted"), ("opened", None)]
        assert "There is no incident 9" in incidents("accept", 9).stderr
