"""Where AMD's manuals put the elements of matrices: from a lane and an item to a block and two indices."""


def tall(lane, item):
    return item // 16, 8 * (item % 16 // 4) + 4 * (lane // 32) + item % 4, lane % 32


def square(lane, item):
    return item // 4, 4 * (lane // 16) + item % 4, lane % 16


def spread(size, items):
    return lambda lane, item: (0, lane % size, items * (lane // size) + item)


def in_blocks(size):
    return lambda lane, item: (lane // size, lane % size, item)


def repeated(lane, item):
    return 0, lane % 16, item
