"""The positions that every figure is measured on."""

from engine.rules import Game

FENS = (
    "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1",
    # Kiwipete, full of captures, pins and castling
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",
    # A quiet middlegame, from the Queen's Gambit Declined
    "r1bqrnk1/pp2bppp/2p2n2/3p2B1/3P4/2NBPN2/PPQ2PPP/R4RK1 w - - 8 11",
    # A rook ending
    "8/5pk1/6p1/R6p/7P/r5P1/5PK1/8 b - - 0 40",
)


def positions() -> list[Game]:
    return [Game(fen) for fen in FENS]
