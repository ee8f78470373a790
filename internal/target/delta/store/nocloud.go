//go:build nocloud

package store

func passingReply(error) bool { return false }
