//go:build nocloud

package store

func httpStatus(error) int { return 0 }
