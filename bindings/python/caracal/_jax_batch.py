"""A batch of solves as an operation that JAX can compile and map, but not differentiate."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.buffer_callback import buffer_callback

from ._jax_solvers import Options, solve_batch
from ._packages import Array

_FINGERPRINT_WORDS = 4


def _scramble(words: Array) -> Array:
    """A permutation of the 32-bit words, in which each bit affects all: the hash triple32."""
    for shift, factor in ((17, 0xED5AD4BB), (11, 0xAC4C1B51), (15, 0x31848BAB)):
        words = (words ^ (words >> shift)) * jnp.uint32(factor)
    return words ^ (words >> 14)


def _fingerprints(members: Array) -> Array:
    """A hash of each member's bits. It is made on their device, so only it goes to the host."""
    if jnp.iscomplexobj(members):
        members = jnp.stack([members.real, members.imag], axis=-1)
    words = lax.bitcast_convert_type(members, jnp.uint32).reshape(len(members), -1)
    positions = _scramble(lax.iota(jnp.uint32, words.shape[1]))
    salts = (_scramble(positions + jnp.uint32(word)) for word in range(_FINGERPRINT_WORDS))
    return jnp.stack([_scramble(words ^ salt).sum(axis=1, dtype=jnp.uint32) for salt in salts], 1)


def _merge(array: Array, is_mapped: bool, size: int, members: int) -> Array:
    """Joins the mapped axis, which is the first if there is one, with that of the members."""
    rest = array.shape[2 if is_mapped else 1 :]
    return jnp.broadcast_to(array, (size, members, *rest)).reshape(size * members, *rest)


def solve(operation: int, options: Options, coordinates: Array, values: Array, b: Array) -> Array:
    """The shapes are (k or 1, 2, entries), (k, entries) and (k, m, n). x has that of b."""

    def call(coordinates: Array, values: Array, b: Array) -> Array:
        if b.size == 0:
            return b
        # Otherwise XLA may hash constants slowly as it compiles, or compute the values a second
        # time for the hash, with other rounding.
        coordinates, values = lax.optimization_barrier((coordinates, values))
        both = jnp.broadcast_arrays(_fingerprints(coordinates), _fingerprints(values))
        callback = functools.partial(solve_batch, operation, options)
        columns = b.swapaxes(0, 1)  # each of which runs through all members
        run = buffer_callback(callback, jax.ShapeDtypeStruct(columns.shape, b.dtype))
        return run(jnp.stack(both), coordinates, values, columns).swapaxes(0, 1)

    def call_mapped(
        size: int, are_mapped: Sequence[bool], coordinates: Array, values: Array, b: Array
    ) -> tuple[Array, bool]:
        members, count, order = b.shape[-3:]
        if not (are_mapped[0] or are_mapped[1]):
            block = b.swapaxes(0, 1).reshape(members, size * count, order)
            x = mappable(coordinates, values, block)
            return x.reshape(members, size, count, order).swapaxes(0, 1), True
        if are_mapped[0] or len(coordinates) > 1:
            coordinates = _merge(coordinates, are_mapped[0], size, members)
        values = _merge(values, are_mapped[1], size, members)
        x = mappable(coordinates, values, _merge(b, are_mapped[2], size, members))
        return x.reshape(size, members, count, order), True

    mappable = jax.custom_batching.custom_vmap(call)
    mappable.def_vmap(call_mapped)
    return mappable(coordinates, values, b)
