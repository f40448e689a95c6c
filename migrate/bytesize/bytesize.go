// Package bytesize formats a number of bytes.
package bytesize

import "fmt"

// Format returns a human-readable size, such as "512 B" or "8.6 MB".
func Format(n int64) string {
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	size := float64(n) / 1000
	units := "kMGTPE"
	for size >= 999.95 {
		size /= 1000
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %cB", size, units[0])
}
