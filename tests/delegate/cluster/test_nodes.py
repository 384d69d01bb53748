from hypothesis import given
from hypothesis import strategies as st

from delegate.cluster.bundles import MOST_TASKS, SECONDS, next_size
from delegate.cluster.nodes import RayNode, RayNodes, Share, share_for
from delegate.cluster.work import Needs

NODES = [RayNode("head", "a", 0, 0), RayNode("small", "b", 4, 1), RayNode("large", "c", 16, 2)]


def slots(needs, refused=()):
    return RayNodes(share_for(needs, NODES), NODES, set(refused)).slots


def test_slots_are_what_the_admitted_nodes_can_hold():
    assert slots(Needs()) == 20
    assert slots(Needs(), refused=["large"]) == 4
    assert slots(Needs(cores=5)) == 3
    assert slots(Needs(gpu=True)) == 3
    assert share_for(Needs(cores=None), NODES) == Share(cpus=4, gpus=1)


def test_a_wait_is_put_down_to_its_cause():
    nodes = RayNodes(Share(1, 0), NODES)
    assert "3 tasks, as every slot has one of ours" in nodes.why_waiting(20, 3, free_cpus=0)
    assert "hold 15 of 20 CPUs" in nodes.why_waiting(5, 3, free_cpus=0)
    assert "yet to place" in nodes.why_waiting(5, 3, free_cpus=15)
    assert "no node has 32 CPUs to lend" in RayNodes(Share(32, 0), NODES).why_waiting(0, 1, 20)


@given(st.floats(0, 1000))
def test_bundles_settle_at_a_fixed_time_whatever_a_task_takes(seconds):
    size = 1
    for _ in range(8):
        size = next_size(size, size * seconds)
    assert size == 1 or size * seconds <= SECONDS * 1.001
    assert size == MOST_TASKS or (size + 1) * seconds >= SECONDS * 0.999
