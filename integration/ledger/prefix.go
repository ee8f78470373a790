package ledger

import "fmt"

// CheckPrefix fails unless the logs have all steps of the ledger's first few transactions,
// and none of any other. Those must be at least some number.
func (h History) CheckPrefix(least int) error {
	seen := map[Step]bool{}
	for s := range h.records() {
		for _, step := range s.steps() {
			seen[step] = true
		}
	}
	var missing error
	for n, transaction := range h.Ledger {
		for _, step := range transaction {
			switch {
			case !seen[step] && n < least:
				return fmt.Errorf("transaction %d is among the first %d, but the %s is missing", n, least, step)
			case !seen[step] && missing == nil:
				missing = fmt.Errorf("the %s of transaction %d is missing", step, n)
			}
		}
		for _, step := range transaction {
			if seen[step] && missing != nil {
				return fmt.Errorf("the %s of transaction %d is there, but %w", step, n, missing)
			}
		}
	}
	return nil
}
