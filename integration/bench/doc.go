// Package bench measures the real ctcast binary from outside: events per second,
// CPU per event and peak memory. docs/performance.md gives the method.
package bench
