package traffic

// span is the half-open range of classes [lo, hi).
type span struct{ lo, hi int32 }

// spans is a set of classes: sorted, and neither overlapping nor adjacent.
type spans []span

// extend adds a span that starts no earlier than the last one.
func (s spans) extend(next span) spans {
	if n := len(s) - 1; n >= 0 && next.lo <= s[n].hi {
		s[n].hi = max(s[n].hi, next.hi)
		return s
	}
	return append(s, next)
}

func (s spans) size() (n int) {
	for _, x := range s {
		n += int(x.hi - x.lo)
	}
	return n
}

func (s spans) has(class int32) bool {
	for _, x := range s {
		if class < x.hi {
			return class >= x.lo
		}
	}
	return false
}

func (s spans) overlaps(t spans) bool {
	for len(s) > 0 && len(t) > 0 {
		switch {
		case s[0].hi <= t[0].lo:
			s = s[1:]
		case t[0].hi <= s[0].lo:
			t = t[1:]
		default:
			return true
		}
	}
	return false
}

func (s spans) contains(t spans) bool {
	for _, x := range t {
		for len(s) > 0 && s[0].hi < x.hi {
			s = s[1:]
		}
		if len(s) == 0 || s[0].lo > x.lo {
			return false
		}
	}
	return true
}

// intersect appends the classes in both s and t to out.
func intersect(out, s, t spans) spans {
	for len(s) > 0 && len(t) > 0 {
		lo := max(s[0].lo, t[0].lo)
		hi := min(s[0].hi, t[0].hi)
		if lo < hi {
			out = append(out, span{lo, hi})
		}
		if s[0].hi < t[0].hi {
			s = s[1:]
		} else {
			t = t[1:]
		}
	}
	return out
}

// subtract appends the classes in s but not in t to out.
func subtract(out, s, t spans) spans {
	for _, x := range s {
		for len(t) > 0 && t[0].hi <= x.lo {
			t = t[1:]
		}
		for _, y := range t {
			if y.lo >= x.hi {
				break
			}
			if y.lo > x.lo {
				out = append(out, span{x.lo, y.lo})
			}
			x.lo = y.hi
		}
		if x.lo < x.hi {
			out = append(out, x)
		}
	}
	return out
}
