from cuelight.engine.schedule.timers import Timer, Timers


def test_a_far_timer_is_stored_but_not_held_until_its_slice_is_loaded():
    timers, far = Timers(loaded_until=100), Timer(100, 1, "far")
    timers.set(far)
    assert (timers.first(), timers.take_changes()) == (None, {"far": far})
    timers.load([far], until=200)
    assert timers.first() == far


def test_only_the_latest_setting_of_a_timer_counts():
    timers = Timers()
    timers.set(Timer(5000, 0, "other"))
    for number in range(1, 1000):
        timers.set(Timer(number, number, "moved"))
    assert timers.next_due_at == 999
    timers.cancel("moved")
    assert timers.next_due_at == 5000
