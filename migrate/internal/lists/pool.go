package lists

import "sync"

// Pool hands out slices, and takes them back for reuse. In a run over many NSGs, reusing one NSG's memory for
// the next avoids most garbage collections. The zero value is ready to use.
type Pool[T any] struct{ free sync.Pool }

// Get returns a slice of zero values.
func (p *Pool[T]) Get(length int) []T {
	if list, ok := p.free.Get().(*[]T); ok && cap(*list) >= length {
		return (*list)[:length]
	}
	return make([]T, length)
}

// Put takes a slice back. Nothing may use the slice, or a pointer into it, afterwards.
func (p *Pool[T]) Put(list []T) {
	clear(list)
	p.free.Put(&list)
}
