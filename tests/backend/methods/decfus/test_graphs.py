import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from backend.errors import InputError
from backend.methods.decfus import Graph


def test_the_named_graphs_have_their_degrees():
    for graph, degree in ((Graph.paper(), 4), (Graph.ring(7), 2), (Graph.ring(2), 1), (Graph.complete(6), 5)):
        assert set(graph.adjacency.sum(axis=1)) == {degree}


@pytest.mark.parametrize(("clients", "degree", "edges"), [(2, 4, 1), (4, 9, 6), (14, 4, 28), (200, 2, 200)])
def test_a_random_graph_is_connected_and_has_its_mean_degree(clients, degree, edges):
    graph = Graph.random(clients, degree=degree, seed=clients)
    assert connected_components(graph.adjacency)[0] == 1 and len(graph.edges) == edges


def test_just_the_connected_graphs_are_accepted():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(100):
        upper = np.triu(rng.random((7, 7)) < 0.3, 1)
        outcomes.add(connected := connected_components(upper, directed=False)[0] == 1)
        if connected:
            Graph(upper | upper.T)
        else:
            with pytest.raises(InputError, match="disconnected"):
                Graph(upper | upper.T)
    assert outcomes == {True, False}


@pytest.mark.parametrize("text", ["1-2, 2-3", " 2 - 1;3–2 ", "1-2\r\n2-3\r\n\r\n", "1-2 2-1 2-3,"])
def test_edges_may_be_typed_in_many_ways(text):
    assert Graph.parse(3, text).edges.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1-2, 3-4", r"client\(s\) 3, 4.*such as 1-3"),
        ("1-5", "from 1 to 4"),
        ("0-1", "from 1 to 4"),
        ("2-2", "two different"),
        ("1-2-3", "Write pairs"),
        ("a-b", "Write pairs"),
    ],
)
def test_bad_edges_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        Graph.parse(4, text)


def test_any_typed_text_gives_a_graph_or_a_message():
    rng, parsed = np.random.default_rng(0), 0
    for _ in range(500):
        try:
            parsed += (
                len(Graph.parse(2, "".join(rng.choice(["1", "2-1", "-", " ", ",", "²", "x"], size=3)))) == 2
            )
        except InputError as error:
            assert "edges" in str(error)
    assert parsed


def test_a_one_way_edge_is_refused():
    with pytest.raises(InputError, match="symmetric"):
        Graph(np.array([[0, 1], [0, 0]]))
