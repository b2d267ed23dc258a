def test_a_leak_and_a_slow_listener_are_each_said_once_on_stderr(tether):
    plugin = tether.cwd.parent / "leaky.py"
    plugin.write_text(
        "import threading, time\n"
        "from tether.agent import PRE_STEP\n"
        "def apply(ctx):\n"
        "    threading.Thread(target=time.sleep, args=[600], daemon=True).start()\n"
        "    ctx.on(PRE_STEP, lambda event, proceed: time.sleep(0.25) or proceed())\n"
    )
    patch = tether.patch("- insert: [{id: leaky, name: ./leaky.py}]")
    done = tether("run", "--patch", patch, "Hi", replies=["Hello."])
    assert (done.returncode, done.stdout) == (0, "Hello.\n")
    assert done.stderr.count(f"running, started at {plugin}:4") == 1
    assert done.stderr.count(f"({plugin}:5) blocked everything") == 1
