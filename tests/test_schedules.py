import pytest

import minigrad as mg
from minigrad.optim import lr_scheduler

SCHEDULES = [
    ("StepLR", {"step_size": 3, "gamma": 0.7}),
    ("MultiStepLR", {"milestones": [5, 0, 2, 2]}),
    ("ExponentialLR", {"gamma": 0.9}),
    ("LinearLR", {}),
    ("LinearLR", {"start_factor": 1, "end_factor": 0, "total_iters": 11}),
    ("CosineAnnealingLR", {"T_max": 1}),
    ("CosineAnnealingLR", {"T_max": 5, "eta_min": 0.01}),
    ("LambdaLR", {"lr_lambda": lambda n: 1 / (1 + n)}),
    ("LambdaLR", {"lr_lambda": [lambda n: n / 10, (0.5).__pow__]}),
]


def two_groups(library=mg):
    w, b = (library.ones(1, requires_grad=True) for _ in range(2))
    return library.optim.SGD([{"params": [w]}, {"params": [b], "lr": 0.3}], lr=0.1)


def rates(optimizer, *schedules):
    seen = []
    for _ in range(8):
        seen.append([group["lr"] for group in optimizer.param_groups])
        seen += [schedule.get_last_lr() for schedule in schedules]
        optimizer.step()
        for schedule in schedules:
            schedule.step()
    return seen


@pytest.mark.parametrize(("name", "settings"), SCHEDULES)
def test_the_rates_are_exactly_those_of_pytorch(name, settings):
    def run(library):
        optimizer, kinds = two_groups(library), library.optim.lr_scheduler
        seen = rates(optimizer, schedule := getattr(kinds, name)(optimizer, **settings))
        optimizer.param_groups[0]["lr"] = 0.2
        seen += rates(optimizer, schedule, kinds.ExponentialLR(optimizer, 0.5))
        return seen

    assert run(mg) == run(pytest.importorskip("torch"))


@pytest.mark.parametrize(("name", "settings"), SCHEDULES)
@pytest.mark.parametrize("steps", range(1, 7))
def test_a_schedule_that_starts_at_last_epoch_goes_on_like_the_unbroken_one(name, settings, steps):
    make, optimizer = getattr(mg.optim.lr_scheduler, name), two_groups(mg)
    unbroken = make(optimizer, **settings)
    for _ in range(steps):
        unbroken.step()
    loaded = two_groups(mg)
    loaded.load_state_dict(optimizer.state_dict())
    resumed = make(loaded, **settings, last_epoch=steps - 1)
    assert rates(loaded, resumed) == rates(optimizer, unbroken)


@pytest.mark.parametrize(("name", "settings"), SCHEDULES)
def test_a_schedule_resumes_even_if_it_is_made_after_the_optimiser_is_loaded(name, settings):
    kind, first, second = getattr(lr_scheduler, name), two_groups(), two_groups()
    rates(first, schedule := kind(first, **settings))
    second.load_state_dict(first.state_dict())
    (resumed := kind(second, **settings)).load_state_dict(schedule.state_dict())
    assert rates(second, resumed) == rates(first, schedule)


def test_a_callable_object_is_resumed_with_its_attributes():
    class Halving:
        factor = 1

        def __call__(self, step):
            self.factor /= 2
            return self.factor

    first, second = (lr_scheduler.LambdaLR(two_groups(), Halving()) for _ in range(2))
    first.step()
    second.load_state_dict(first.state_dict())
    assert rates(second.optimizer, second) == rates(first.optimizer, first)


def test_a_step_that_fails_changes_nothing():
    schedule = lr_scheduler.LambdaLR(two_groups(), [1, float("nan")].__getitem__)
    before = schedule.state_dict()
    with pytest.raises(ValueError, match="nan at 1"):
        schedule.step()
    assert schedule.state_dict() == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda o: lr_scheduler.StepLR([], 1), "optimiser first"),
        (lambda o: lr_scheduler.StepLR(o, 0), "step_size"),
        (lambda o: lr_scheduler.StepLR(o, 1, last_epoch=3), "initial_lr"),
        (lambda o: lr_scheduler.ExponentialLR(o, -1), "gamma"),
        (lambda o: lr_scheduler.MultiStepLR(o, 3), "list of steps"),
        (lambda o: lr_scheduler.LinearLR(o, 0), "start_factor"),
        (lambda o: lr_scheduler.CosineAnnealingLR(o, 0), "T_max"),
        (lambda o: lr_scheduler.LambdaLR(o, [abs]), "list of 2"),
        (lambda o: lr_scheduler.LambdaLR(o, 0.5), "function"),
        (
            lambda o: lr_scheduler.ExponentialLR(o, 1).load_state_dict(
                lr_scheduler.StepLR(o, 1).state_dict()
            ),
            "ExponentialLR",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError, KeyError), match=message):
        call(two_groups())
