package traffic

import (
	"iter"
	"math/bits"
)

// bitset is a set of rules, by their index in a Space. All bitsets of one Space have the same length.
type bitset []uint64

func (b bitset) has(i int) bool { return b[i/64]&(1<<(i%64)) != 0 }

func (b bitset) flip(i int) { b[i/64] ^= 1 << (i % 64) }

func (b bitset) add(i int) { b[i/64] |= 1 << (i % 64) }

// addBefore adds to b each member of the other bitset that is less than end.
func (b bitset) addBefore(from bitset, end int) {
	for w := range end / 64 {
		b[w] |= from[w]
	}
	if end%64 != 0 {
		b[end/64] |= from[end/64] & (1<<(end%64) - 1)
	}
}

// and keeps the members that are also in other.
func (b bitset) and(other bitset) {
	for w := range b {
		b[w] &= other[w]
	}
}

// andEither keeps the members that are in x or y, and reports whether any is left.
func (b bitset) andEither(x, y bitset) bool {
	var left uint64
	x = x[:len(b)]
	y = y[:len(b)]
	for w := range b {
		b[w] &= x[w] | y[w]
		left |= b[w]
	}
	return left != 0
}

// firstIn returns the least member that is also in other, or -1.
func (b bitset) firstIn(other bitset) int {
	for w, word := range b {
		if both := word & other[w]; both != 0 {
			return w*64 + bits.TrailingZeros64(both)
		}
	}
	return -1
}

// trimmed drops the empty words at the end, which shortens every pass over b.
func (b bitset) trimmed() bitset {
	for len(b) > 0 && b[len(b)-1] == 0 {
		b = b[:len(b)-1]
	}
	return b
}

func (b bitset) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for w, word := range b {
			for ; word != 0; word &= word - 1 {
				if !yield(w*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
