"""Damages models at random, and runs them: `damage.py MODEL FIRST_SEED END_SEED`.

Prints each seed before it is tried, so that the last line names the one that killed the process.
"""

import random
import resource
import signal
import sys
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import Message

import skerry

MAX_SECONDS = 10
MAX_BYTES = 4 << 30

INTEGERS = [0, 0, 1, 2, 3, 7, -1, -2, 255, 65536, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 1e-30, 1e30, np.inf, np.nan]


def fields(message):
    """Each field that is set, at any depth, with the message that holds it."""
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from fields(child)


class Damage:
    def __init__(self, file):
        self.file = file
        weights = np.zeros(len(file), bool)
        for message, field in fields(onnx.load_from_string(file)):
            if field.name == "raw_data" and len(message.raw_data) > 64:
                start = file.find(message.raw_data)
                weights[start : start + len(message.raw_data)] = True
        self.graph_bytes = np.flatnonzero(~weights)

    def flip_bytes(self, chance):
        file = bytearray(self.file)
        for _ in range(chance.randint(1, 3)):
            at = chance.choice(self.graph_bytes if chance.random() < 0.9 else range(len(file)))
            file[at] = chance.choice([0, 255, file[at] ^ 1 << chance.randrange(8)])
        return bytes(file)

    def cut(self, chance):
        start = chance.choice(self.graph_bytes)
        return self.file[:start] + self.file[start + chance.choice([1, 9, len(self.file)]) :]

    def change_fields(self, chance):
        model = onnx.load_from_string(self.file)
        sites = list(fields(model))
        # Choosing a kind of field first keeps the many names from crowding out the few numbers.
        for kind in chance.sample(sorted({field.full_name for _, field in sites}), 2):
            alike = [(message, field) for message, field in sites if field.full_name == kind]
            change_field(*chance.choice(alike), [m for m, _ in alike], chance)
        return model.SerializeToString()

    def __call__(self, seed):
        chance = random.Random(seed)
        (how,) = chance.choices([self.flip_bytes, self.cut, self.change_fields], [4, 1, 5])
        return how(chance)


def change_field(message, field, peers, chance):
    value, other = getattr(message, field.name), getattr(chance.choice(peers), field.name)
    single = isinstance(value, Message | str | bytes | int | float)

    def changed(old, other):
        if field.name == "raw_data":
            at = chance.randrange(len(old) // 8 + 1) * 8
            return (old[:at] + np.int64(chance.choice(INTEGERS)).tobytes() + old[at + 8 :])[
                : len(old)
            ]
        if field.enum_type or isinstance(old, str | bytes):
            return other
        if isinstance(old, float):
            return chance.choice(FLOATS)
        bits = 31 if field.type == field.TYPE_INT32 else 63
        return chance.choice(
            [n for n in [*INTEGERS, old + 1, old - 1] if -(2**bits) <= n < 2**bits]
        )

    if single and (field.message_type or chance.random() < 0.1):
        message.ClearField(field.name)
    elif single:
        setattr(message, field.name, changed(value, other))
    elif field.message_type or chance.random() < 0.2:
        if chance.random() < 0.5:
            del value[chance.randrange(len(value))]
        else:
            value.append(chance.choice(other))
    else:
        at = chance.randrange(len(value))
        value[at] = changed(value[at], chance.choice(other))


def feeds_for(session, originals):
    """The undamaged model's inputs, in whatever small shapes are declared now."""
    feeds = {}
    for declared, original in zip(session.get_inputs(), originals, strict=False):
        shape = [size if isinstance(size, int) else None for size in declared.shape]
        fixed = None not in shape and np.prod(shape, dtype=float) < 1e6 and 0 not in shape
        feeds[declared.name] = np.resize(original, shape) if fixed else original
    return feeds


def main(path, first, end):
    # Twice the limit: it is here to spare the machine, not to turn a fault into a message.
    resource.setrlimit(resource.RLIMIT_AS, (2 * MAX_BYTES, 2 * MAX_BYTES))
    options = skerry.SessionOptions()
    options.intra_op_num_threads = 1
    damage = Damage(path.read_bytes())
    originals = list(np.load(path.with_suffix(".npz")).values())
    for seed in range(first, end):
        file = damage(seed)
        print(f"\n{seed}", end=" ", flush=True)
        signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)  # Of CPU time, and fatal
        stage = "unloaded"
        try:
            session = skerry.InferenceSession(file, options)
            stage = "refused"
            session.run(None, feeds_for(session, originals))
            stage = "ran"
        except skerry.Error as error:
            assert str(error)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 < MAX_BYTES
        print(stage, end="")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
