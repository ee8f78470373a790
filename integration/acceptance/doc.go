// Package acceptance holds the one suite that every kind of source must pass,
// a fixture for each kind, and the tests of each one's own traps.
package acceptance
