"""The engine's encodings against their definitions, written out again with python-chess."""

import math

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

WORTH = [0, 1, 3, 3, 5, 9, 200]


def legal(game):
    return [chess.Move.from_uci(text) for text in game.legal_moves()]


def seen(board, square):
    file, rank = chess.square_file(square), chess.square_rank(square)
    mirrored = chess.square_file(board.king(board.turn)) > 3
    return chess.square(7 - file if mirrored else file, rank if board.turn else 7 - rank)


def cheaper_attacker(board, square, piece):
    """Pawns count as cheaper than pawns."""
    attackers = board.attackers(not piece.color, square)
    return any(
        WORTH[role] < WORTH[piece.piece_type] or role == chess.PAWN
        for role in map(board.piece_type_at, attackers)
    )


def pawn_activity(board, square, colour):
    file, rank, step = chess.square_file(square), chess.square_rank(square), 1 if colour else -1
    ahead = {
        chess.square_file(other) - file
        for other in board.pieces(chess.PAWN, not colour)
        if (chess.square_rank(other) - rank) * step > 0
    }
    if not ahead & {-1, 0, 1}:
        advance = (rank if colour else 7 - rank) - 1
        return 4 + 2 * advance + bool(board.piece_at(square + 8 * step))
    files = {chess.square_file(other) - file for other in board.pieces(chess.PAWN, colour)}
    return 2 * bool(files & {-1, 1}) + (0 in ahead)


def king_traits(board, square, colour):
    ring = board.attacks(square)
    besiegers = sum(
        bool(board.attacks(other) & ring)
        for role in (chess.KNIGHT, chess.BISHOP, chess.ROOK, chess.QUEEN)
        for other in board.pieces(role, not colour)
    )
    weak = sum(
        board.is_attacked_by(not colour, near) and len(board.attackers(colour, near)) < 2
        for near in ring
    )
    behind = [pawn + (-8 if colour else 8) for pawn in board.pieces(chess.PAWN, colour)]
    shelter = sum(chess.square_distance(near, square) <= 1 for near in behind)
    return 16 * min(besiegers, 3) + 4 * min(weak, 3) + min(shelter, 3)


def expected_traits(board, square, piece):
    colour, role = piece.color, piece.piece_type
    if role == chess.KING:
        return king_traits(board, square, colour)
    if role == chess.PAWN:
        activity = pawn_activity(board, square, colour)
    else:
        reach, pawns = board.attacks(square), board.pieces(chess.PAWN, not colour)
        free = sum(
            board.color_at(to) != colour and not board.attackers(not colour, to) & pawns
            for to in reach
        )
        mobility = math.ceil(free * {chess.ROOK: 2, chess.QUEEN: 1}.get(role, 3) / 3)
        activity = 2 * min(mobility, 7) + bool(reach & board.attacks(board.king(not colour)))
    against, behind = (len(board.attackers(side, square)) for side in (not colour, colour))
    danger = cheaper_attacker(board, square, piece) + 2 * (against >= 2 > behind)
    return 16 * danger + activity


def expected_inputs(board):
    pieces = []
    for square, piece in board.piece_map().items():
        attacked = board.is_attacked_by(not board.turn, square)
        defended = board.is_attacked_by(board.turn, square)
        kind = piece.piece_type - 1 + 6 * (piece.color != board.turn)
        placement = 768 * (attacked + 2 * defended) + 64 * kind + seen(board, square)
        traits = 3072 + 64 * kind + expected_traits(board, square, piece)
        pieces.append((kind, square, placement, traits))
    rows = [row for _, _, *both in sorted(pieces) for row in both]
    return rows + [-1] * (64 - len(rows))


def menace(board, move):
    arriving = chess.Piece(move.promotion or board.piece_type_at(move.from_square), board.turn)
    after = board.copy(stack=False)
    after.remove_piece_at(move.from_square)
    if board.is_en_passant(move):
        after.remove_piece_at(move.to_square + (-8 if board.turn else 8))
    after.set_piece_at(move.to_square, arriving)
    menaced = [
        role
        for square in after.attacks(move.to_square)
        if board.color_at(square) == (not board.turn)
        and (role := board.piece_type_at(square)) != chess.KING
        and (
            WORTH[role] > WORTH[arriving.piece_type]
            or not board.is_attacked_by(not board.turn, square)
        )
    ]
    return 3 if len(menaced) > 1 else len(menaced) + (chess.QUEEN in menaced)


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
        2560 + 480 * menace(board, move) + 48 * kind + 8 * victim + 2 * risk + check,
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


def test_planes_and_move_indices(positions, oracle):
    for board, game in positions:
        assert np.array_equal(board_planes(game), oracle.planes(board)), board.fen()
        assert move_indices(game) == [oracle.index(move) for move in legal(game)], board.fen()


def test_sparse_inputs_and_move_rows(positions):
    for board, game in positions:
        assert sparse_inputs(game) == expected_inputs(board), board.fen()
        rows = move_rows(game)
        assert rows == [expected_rows(board, move) for move in legal(game)], board.fen()
        assert np.max(rows) < MOVE_ROWS


def test_both_colours_see_the_same_inputs(positions):
    for board, game in positions[::5]:
        assert sorted(sparse_inputs(Game(board.mirror().fen()))) == sorted(sparse_inputs(game))
