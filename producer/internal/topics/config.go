package topics

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

var configName = regexp.MustCompile(`^[a-z][a-z0-9._-]*$`)

// CheckConfig refuses a topic-config that is malformed, or under which a topic could lose what ctcast promises to keep.
func CheckConfig(config map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(config)) {
		value := config[name]
		if !configName.MatchString(name) || value == "" {
			return fmt.Errorf("expected a topic setting in lower case and its value, such as min.insync.replicas=2, not %.100q", name+"="+value)
		}
		if objection := objectionTo(name, value); objection != "" {
			return fmt.Errorf("%s=%.100q %s", name, value, objection)
		}
	}
	return nil
}

// objectionTo returns "" for a setting that is safe.
func objectionTo(name, value string) string {
	const acceptLoss = "; leave it out, or create the topic yourself if you accept that"
	number, err := strconv.ParseInt(value, 10, 64)
	isAmount := strings.HasSuffix(name, ".ms") || strings.HasSuffix(name, ".bytes")
	switch {
	case isAmount && err != nil:
		return "is not a whole number; give milliseconds or bytes, without a unit"
	case name == "cleanup.policy" && value != "compact":
		return "would let the rows of a table with a key expire, and a table without one is never compacted anyway" + acceptLoss
	case (name == "retention.ms" || name == "retention.bytes") && value != "-1":
		return "would let the rows of a table without a key expire, and does nothing to a compacted topic, whose history --keep-history sets" + acceptLoss
	case name == kafka.UncleanElection && !strings.EqualFold(value, "false"):
		return "would let a replica that lacks committed records take over" + acceptLoss
	case name == "delete.retention.ms" && number == 0:
		return "would let deletes vanish before a reader has seen them; give the milliseconds for which a reader may pause"
	}
	return ""
}

// CheckRouteConfig is CheckConfig for an outbox, whose messages are not meant to be kept for ever.
func CheckRouteConfig(config map[string]string) error {
	others := maps.Clone(config)
	maps.DeleteFunc(others, func(name, value string) bool {
		_, notNumber := strconv.ParseInt(value, 10, 64)
		isRetention := (name == "retention.ms" || name == "retention.bytes") && notNumber == nil
		return isRetention || name == "cleanup.policy" && slices.Contains([]string{"delete", "compact,delete"}, value)
	})
	return CheckConfig(others)
}
