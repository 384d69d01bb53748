"""The engine's encodings against their definitions, written out again with python-chess."""

import chess
import numpy as np

from engine._native.networks import (
    MOVE_ROWS,
    board_planes,
    move_indices,
    move_rows,
    sparse_inputs,
)
from engine.rules import Game

COMPASS = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
JUMPS = [(2, 1), (1, 2), (-1, 2), (-2, 1), (-2, -1), (-1, -2), (1, -2), (2, -1)]
WORTH = [0, 1, 3, 3, 5, 9, 200]


def legal(game):
    return [chess.Move.from_uci(text) for text in game.legal_moves()]


def expected_planes(board):
    planes = np.zeros((19, 64), np.float32)
    for square, piece in board.piece_map().items():
        planes["PNBRQKpnbrqk".index(piece.symbol()), square] = 1
    planes[12] = board.turn
    for plane, right in enumerate("KQkq", 13):
        planes[plane] = right in board.castling_xfen()
    if board.ep_square is not None:
        planes[17, board.ep_square] = 1
    planes[18] = min(board.halfmove_clock, 100) / 100
    return planes.reshape(19, 8, 8)


def expected_index(move):
    ranks = chess.square_rank(move.to_square) - chess.square_rank(move.from_square)
    files = chess.square_file(move.to_square) - chess.square_file(move.from_square)
    distance = max(abs(ranks), abs(files))
    if move.promotion in (chess.KNIGHT, chess.BISHOP, chess.ROOK):
        plane = 64 + 3 * (move.promotion - chess.KNIGHT) + files + 1
    elif (ranks, files) in JUMPS:
        plane = 56 + JUMPS.index((ranks, files))
    else:
        plane = 7 * COMPASS.index((ranks // distance, files // distance)) + distance - 1
    return plane * 64 + move.from_square


def seen(board, square):
    file, rank = chess.square_file(square), chess.square_rank(square)
    mirrored = chess.square_file(board.king(board.turn)) > 3
    return chess.square(7 - file if mirrored else file, rank if board.turn else 7 - rank)


def expected_inputs(board):
    rows = []
    for square, piece in sorted(board.piece_map().items()):
        attacked = board.is_attacked_by(not board.turn, square)
        defended = board.is_attacked_by(board.turn, square)
        kind = piece.piece_type - 1 + 6 * (piece.color != board.turn)
        rows.append(768 * (attacked + 2 * defended) + 64 * kind + seen(board, square))
    return rows + [-1] * (32 - len(rows))


def exchange(board, square):
    attackers = board.attackers(board.turn, square)
    if not attackers:
        return 0
    after, origin = board.copy(stack=False), min(attackers, key=board.piece_type_at)
    after.set_piece_at(square, after.remove_piece_at(origin))
    after.turn = not board.turn
    return max(0, WORTH[board.piece_type_at(square)] - exchange(after, square))


def expected_rows(board, move):
    origin, target, castles = move.from_square, move.to_square, board.is_castling(move)
    kind = {chess.QUEEN: 7, chess.KNIGHT: 8, chess.ROOK: 9, chess.BISHOP: 9}.get(
        move.promotion, 6 if castles else board.piece_type_at(origin) - 1
    )
    threat = 0
    if board.is_attacked_by(not board.turn, origin):
        threat = 1 if board.is_attacked_by(board.turn, origin) else 2
    victim = chess.PAWN if board.is_en_passant(move) else board.piece_type_at(target) or 0
    after, risk = board.copy(stack=False), 0
    after.push(move)
    if board.is_attacked_by(not board.turn, target):
        risk = 2 + np.sign(exchange(after, target) - WORTH[victim])
    check = after.is_check() and not castles
    return [
        64 * kind + seen(board, target),
        640 + 64 * (3 * kind + threat) + seen(board, origin),
        2560 + 48 * kind + 8 * victim + 2 * risk + check,
    ]


def test_the_games_hold_every_special_move(positions):
    moves = [(board, move) for board, _ in positions for move in board.legal_moves]
    for colour in chess.COLORS:
        own = [(board, move) for board, move in moves if board.turn == colour]
        assert any(board.is_en_passant(move) for board, move in own)
        assert any(board.is_kingside_castling(move) for board, move in own)
        assert any(board.is_queenside_castling(move) for board, move in own)
        assert any(move.promotion and board.is_capture(move) for board, move in own)
    assert any(board.ep_square and not board.has_legal_en_passant() for board, _ in positions)
    assert any(board.halfmove_clock > 100 for board, _ in positions)


def test_planes_and_move_indices(positions):
    for board, game in positions:
        assert np.array_equal(board_planes(game), expected_planes(board)), board.fen()
        assert move_indices(game) == [expected_index(move) for move in legal(game)], board.fen()


def test_sparse_inputs_and_move_rows(positions):
    for board, game in positions:
        assert sparse_inputs(game) == expected_inputs(board), board.fen()
        rows = move_rows(game)
        assert rows == [expected_rows(board, move) for move in legal(game)], board.fen()
        assert np.max(rows) < MOVE_ROWS


def test_both_colours_see_the_same_inputs(positions):
    for board, game in positions[::5]:
        assert sorted(sparse_inputs(Game(board.mirror().fen()))) == sorted(sparse_inputs(game))
