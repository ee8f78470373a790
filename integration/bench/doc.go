// Package bench measures the real ctcast binary from outside, beside Debezium and
// a bare loop. docs/reference/performance.md gives the command and the method.
package bench
