"""Cutting foreground into single nuclei, by a watershed in which nothing acts beyond a fixed distance.

A flooding watershed lets a change at one end of a sheet of touching nuclei move an outline at the other. Here
each pixel walks uphill on its own, for a limited number of steps, and ties go to the earlier pixel.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.runs import trace
from phenolens.imaging.segmentation.filters import Plane
from phenolens.imaging.tiling import Box
from phenolens.kernels import kernel

Mask = NDArray[np.bool_]


def fill_holes(mask: Mask, widest: int) -> Mask:
    """Fill the holes that are at most `widest` pixels wide and high. A bay on the image's edge is none."""
    # Runs give the boxes in a sixth of the time of OpenCV's statistics.
    gaps = trace(cv2.connectedComponents((~mask).view(np.uint8), connectivity=4)[1].view(np.uint32))
    (height, width), start, end = mask.shape, gaps.boxes[:, :2], gaps.boxes[:, 2:]
    holes = ((end - start <= widest) & (start > 0) & (end < (width, height))).all(axis=1)
    return mask | (gaps.take(np.flatnonzero(holes)).paint(Box(0, 0, width, height)) > 0)


def depth_inside(mask: Mask, deepest: int) -> Plane:
    """The Euclidean distance to the nearest background pixel within the image, up to `deepest`."""
    depth = np.zeros(mask.shape, np.float32)
    _measure_depth(mask, deepest, np.empty(mask.shape, np.int32), depth)
    return depth


def basins(relief: Plane, dip: float, search: int, longest_walk: int) -> NDArray[np.uint32]:
    """Label each positive pixel by the summit that it climbs to. Summits are numbered in raster order.

    A peak is no summit if higher ground within `search` pixels can be reached without dropping by the share
    `dip` of its height. Pixels more than `longest_walk` steps from their summit get no label.

    >>> ridge = np.array([[5, 9, 8, 10, 2, 7, 0]], np.float32)
    >>> basins(ridge, dip=0.2, search=3, longest_walk=9).tolist()
    [[1, 1, 1, 1, 1, 2, 0]]
    """
    padded = np.pad(relief, 1)  # Spares the kernels a test for the edge.
    heights, width = padded.ravel(), padded.shape[1]
    pixels = np.flatnonzero(heights > 0)
    uphill = np.zeros(len(heights), np.int32)
    neighbours = np.array([-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1], np.intp)
    _point_uphill(heights, pixels, neighbours, uphill)

    walk = np.ones(len(heights), np.int32)
    scratch = np.empty(min((2 * search + 1) ** 2, len(heights)), np.intp)
    labels = np.zeros(len(heights), np.uint32)
    peaks = pixels[uphill[pixels] == pixels]
    _bridge_dips(heights, peaks, neighbours, width, 1 - dip, search, scratch, labels, uphill, walk)

    summits = peaks[uphill[peaks] == peaks]
    labels[:] = 0
    labels[summits], walk[summits] = np.arange(1, len(summits) + 1), 0
    _follow(pixels, uphill, np.empty(len(pixels), np.intp), labels, walk)
    labels[pixels[walk[pixels] > longest_walk]] = 0
    return labels.reshape(padded.shape)[1:-1, 1:-1]


def touching(labels: NDArray[np.uint32], mask: Mask) -> NDArray[np.uint32]:
    """Only the objects that have a pixel in `mask`."""
    kept, inside = np.zeros(labels.max() + 1, np.uint32), labels[mask]
    kept[inside] = inside
    return kept.take(labels)


@kernel
def _measure_depth(mask: Mask, deepest: int, vertical: NDArray[np.int32], depth: Plane) -> None:
    height, width = mask.shape
    for y in range(height):
        for x in range(width):
            vertical[y, x] = (min(vertical[y - 1, x] + 1, deepest) if y else deepest) * mask[y, x]
    for y in range(height - 2, -1, -1):
        for x in range(width):
            vertical[y, x] = min(vertical[y, x], vertical[y + 1, x] + 1)
    for y in range(height):
        row = vertical[y]
        for x in range(width):
            if row[x]:
                least, shift = row[x] * row[x], 1
                while shift * shift < least:
                    nearer = min(row[max(x - shift, 0)], row[min(x + shift, width - 1)])
                    least = min(least, shift * shift + nearer * nearer)
                    shift += 1
                depth[y, x] = np.sqrt(least)


@kernel
def _point_uphill(
    heights: Plane, pixels: NDArray[np.intp], neighbours: NDArray[np.intp], uphill: NDArray[np.int32]
) -> None:
    """Point each pixel to its steepest neighbour, on level ground to an earlier one, or else to itself."""
    for pixel in pixels:
        best, steepest = pixel, -1.0
        for direction in range(8):
            other = pixel + neighbours[direction]
            slope = (heights[other] - heights[pixel]) * (1.0 if direction in (1, 3, 4, 6) else 0.7071)
            if slope > steepest and (slope > 0 or (slope == 0 and other < pixel)):
                best, steepest = other, slope
        uphill[pixel] = best


@kernel
def _bridge_dips(
    heights: Plane,
    peaks: NDArray[np.intp],
    neighbours: NDArray[np.intp],
    width: int,
    share: float,
    search: int,
    queue: NDArray[np.intp],
    seen_by: NDArray[np.uint32],
    uphill: NDArray[np.int32],
    walk: NDArray[np.int32],
) -> None:
    """Search outwards from each peak, above `share` of its height, and point it to the first higher pixel."""
    for peak in peaks:
        top, row, column = heights[peak], peak // width, peak % width
        queue[0], seen_by[peak] = peak, peak
        head, tail = 0, 1
        while head < tail:
            pixel = queue[head]
            head += 1
            distance = max(abs(pixel // width - row), abs(pixel % width - column))
            if heights[pixel] > top or (heights[pixel] == top and pixel < peak):
                uphill[peak], walk[peak] = pixel, distance
                break
            if distance < search:
                for offset in neighbours:
                    other = pixel + offset
                    if seen_by[other] != peak and heights[other] > share * top:
                        queue[tail], seen_by[other] = other, peak
                        tail += 1


@kernel
def _follow(
    pixels: NDArray[np.intp],
    uphill: NDArray[np.int32],
    path: NDArray[np.intp],
    labels: NDArray[np.uint32],
    walk: NDArray[np.int32],
) -> None:
    """Hand each summit's label down the pointers, and add up the lengths of the steps."""
    for start in pixels:
        pixel, length = start, 0
        while not labels[pixel]:
            path[length] = pixel
            pixel, length = uphill[pixel], length + 1
        for index in range(length - 1, -1, -1):
            below = path[index]
            labels[below] = labels[pixel]
            walk[below] += walk[pixel]
            pixel = below
