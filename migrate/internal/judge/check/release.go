package check

// Release lets the next NSG reuse the memory. The facts are then unusable, but their findings stay valid.
func (f *Facts) Release() {
	if f.cache.all != nil {
		f.cache.all.space.Release()
	}
	f.Group.Release()
}
