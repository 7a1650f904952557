"""What a jail leaves behind: its summary, its deletes in the audit log, and its journal."""
import os
import re
import signal

from harness import wait_for


def deleted(dev):
    """Each path in the audit log's deletes, with its heading."""
    found = []
    for row in dev.listing("audit", "--kind", "delete"):
        assert row["decision"] == "allowed"
        for line in dev.listing("audit", "show", str(row["id"]))[0]["detail"].splitlines():
            if line.startswith("  "):
                found[-1][1].append(line[2:])
            else:
                found.append((line, []))
    return sorted((path, heading) for heading, paths in found for path in paths)


def test_a_jail_is_summed_up_logged_and_forgotten(dev):
    dev.configure("[files]\ndelete = allow\n[network]\nunknown = deny\nquiet = telemetry.example\n")
    dev.sh("echo '*.o' >.gitignore; echo old >gone; git add .; git commit -qm second; echo mine | tee notes >draft")
    told = dev.in_jail("""
        echo two >file; git commit -qam third; echo all: >Makefile; : >draft
        touch kept.o {1..30}.o own; rm {1..30}.o own gone notes
        curl -s http://refused.example http://telemetry.example >/dev/null""").stderr
    jail, = dev.listing("ls", "--all")
    name, journal = jail["name"], jail["journal"]
    assert told[told.index(f"jailctl: jail {name} ended"):].splitlines()[1:] == [
        "  files          1 added, 2 changed, 2 deleted, and 1 that git ignores",
        "  only copies    draft (emptied), notes (deleted)",
        "  host may run   Makefile",
        "  commits        1 on main",
        "  refused hosts  refused.example",
        f"  see the log    jailctl audit --jail {name}",
        f"  see changes    jailctl diff {journal}",
        f"  undo them      jailctl undo {journal}"]
    assert deleted(dev) == sorted([("notes", "Only copies:"), ("gone", "In git:"), ("own", "The jail's own:"),
                                   *((f"{number}.o", "Ignored:") for number in range(1, 31))])

    assert (jail["state"], jail["worktree"], jail["trimmed"]) == ("ended", str(dev.cwd), False) and jail["size"] > 0
    assert re.search(rf"^{name} +ended .* {journal} +[\d.]+K ", dev.jailctl("ls", "--all").stdout, re.MULTILINE)
    refusal = dev.jailctl("forget", name, check=False)
    assert refusal.returncode == 1 and "--yes" in refusal.stderr
    places = dict(re.findall(r"^only copy: (\S+) .* kept as (.*)\)$", refusal.stdout, re.MULTILINE))
    assert places.keys() == {"draft", "notes"} and dev.run("cat", *places.values()).stdout == "mine\nmine\n"
    dev.jailctl("forget", "--yes", name)
    assert dev.listing("ls", "--all") == [] and os.listdir(dev.state / "journals") == []


def test_a_killed_daemon_misses_no_delete_and_old_journals_go(dev):
    dev.keep_jail("--name", "shop")
    assert [(jail["state"], jail["ended"]) for jail in dev.listing("ls", "--all")] == [("running", None)]
    assert "jail shop is running" in dev.jailctl("forget", "--yes", "shop", check=False).stderr
    dev.in_jail("touch own; rm own file")
    os.kill(dev.daemon(), signal.SIGKILL)
    wait_for(lambda: not dev.daemon(), "the daemon's end")

    dev.configure("[files]\njournal-age = 1h\n")
    dev.jailctl("undo", "--yes", "shop")  # which holds the journal while it starts a daemon
    dev.sh("test -f file")
    assert deleted(dev) == [("file", "In git:"), ("own", "The jail's own:")]
    dev.sh(f"touch -d '2 hours ago' {dev.state}/journals/*/*")
    told = dev.jailctl("run", "--name", "idle", "true").stderr
    assert "earlier: jail shop ended\n  files          1 deleted\n" in told and "jail idle" not in told
    wait_for(lambda: [jail["name"] for jail in dev.listing("ls", "--all")] == ["idle"], "the old journal to go")
    assert dev.listing("diff") == []
