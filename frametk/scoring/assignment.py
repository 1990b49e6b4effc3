"""Optimal one-to-one assignment.

scipy has one, but importing it nearly doubles the time of `frametk score der` on AMI's test set.
"""

import numpy as np


def best_pairs(gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the min(gain.shape) pairs with the largest total gain.

    This is the Hungarian method: each row joins along the cheapest path that ends at a free column.
    """
    rows, columns = gain.shape
    if rows > columns:
        return best_pairs(gain.T)[::-1]
    row_price, column_price = np.zeros(rows), np.zeros(columns + 1)
    owner = np.full(columns + 1, -1)  # each column's row; the extra column holds the row that is joining
    for joining in range(rows):
        column, owner[columns] = columns, joining
        distance, came_from = np.full(columns, np.inf), np.zeros(columns, dtype=int)
        reached = np.zeros(columns + 1, dtype=bool)
        while (row := owner[column]) >= 0:
            reached[column] = True
            cost = -gain[row] - row_price[row] - column_price[:-1]
            shorter = (cost < distance) & ~reached[:-1]
            distance[shorter], came_from[shorter] = cost[shorter], column
            column = int(distance.argmin())
            step = distance[column]
            # Of equally near columns, a free one ends the path. Speakers who never meet make such ties.
            if owner[column] >= 0 and (is_free := (distance == step) & (owner[:-1] < 0)).any():
                column = int(is_free.argmax())
            row_price[owner[reached]] += step
            column_price[reached] -= step
            distance -= step
            distance[column] = np.inf
        while column != columns:
            owner[column] = owner[came_from[column]]
            column = came_from[column]
    taken = np.flatnonzero(owner[:-1] >= 0)
    return owner[taken], taken
