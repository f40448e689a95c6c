// Package lists has slice operations that the standard package slices lacks. None modifies its argument.
package lists

import "slices"

// Filter returns the elements that pass a test.
func Filter[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for _, v := range all {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

// Map returns the result of f for each element.
func Map[T, U any](all []T, f func(T) U) []U {
	out := make([]U, len(all))
	for i, v := range all {
		out[i] = f(v)
	}
	return out
}

// Partition groups the elements by key. The groups are in the order in which their keys first occur.
func Partition[T any, K comparable](all []T, key func(T) K) [][]T {
	var parts [][]T
	index := map[K]int{}
	for _, v := range all {
		k := key(v)
		if _, ok := index[k]; !ok {
			index[k] = len(parts)
			parts = append(parts, nil)
		}
		parts[index[k]] = append(parts[index[k]], v)
	}
	return parts
}

// Unique returns the elements without duplicates, in the order of their first occurrence.
func Unique[T comparable](all []T) []T { return UniqueBy(all, func(v T) T { return v }) }

// UniqueBy returns the first element for each key.
func UniqueBy[T any, K comparable](all []T, key func(T) K) []T {
	return Map(Partition(all, key), func(alike []T) T { return alike[0] })
}

// Without returns the elements that are not among the others.
func Without[T comparable](all []T, others ...T) []T {
	return Filter(all, func(v T) bool { return !slices.Contains(others, v) })
}
