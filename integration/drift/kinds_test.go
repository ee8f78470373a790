package drift_test

// kind is one sort of event.
type kind struct {
	name string
	// happen prepares the event, calls begin or beginStopped, and does the harm.
	happen func(*event)
	traits trait
}

type trait int

const (
	// noHold and noLoad forbid these outcomes even for the tables that an event touches.
	noHold trait = 1 << iota
	noLoad
	// everyTable says that it touches all tables, not one.
	everyTable
	// harmsTopic says that it touches all tables in the topic of one.
	harmsTopic
	// losesRecords says that Kafka or the registry lose or gain something, so
	// that replay may stop although no table is held.
	losesRecords
	needsRegistry
	needsFakeKafka
	needsRealKafka
	// inSharedTopic says that it also happens to a table that shares its topic.
	inSharedTopic

	harmless = noHold | noLoad
)

func (k kind) is(t trait) bool { return k.traits&t != 0 }

func allKinds() []kind {
	return []kind{
		{"text widened", widenText, harmless},
		{"integer widened", widenInteger, harmless},
		{"NULL allowed", allowNull, harmless},
		{"index and constraints added", addIndexAndConstraints, harmless},
		{"indexes rebuilt", rebuildIndexes, harmless},
		{"column added, not captured", addUncapturedColumn, harmless},
		{"column added and captured", addCapturedColumn, noHold},
		{"column dropped", dropColumn, 0},
		{"column dropped and added again", replaceColumn, 0},
		{"text padded", alter(padText), 0},
		{"text padded and back", alterAndBack(padText), 0},
		{"time rounded", alter(roundTime), 0},
		{"time rounded and back", alterAndBack(roundTime), 0},
		{"decimal rounded", alter(roundDecimal), 0},
		{"decimal rounded and back", alterAndBack(roundDecimal), 0},
		{"collation changed", alter(changeCodePage), 0},
		{"collation changed and back", alterAndBack(changeCodePage), 0},
		{"number turned into text", alter(swapNumberAndText), 0},
		{"key padded", inKey(alter(padText)), 0},
		{"key padded and back", inKey(alterAndBack(padText)), 0},
		{"key's collation changed", inKey(alter(changeKeyCodePage)), 0},
		{"key not unique for a while", duplicateKey, 0},
		{"key no longer unique", dropUniqueConstraint, 0},
		{"vouched key not unique for a while", duplicateVouchedKey, harmless},
		{"vouched keys renumbered", renumberVouchedKeys, harmless},
		{"rows moved to other shared keys unseen", moveRowsUnseen, 0},

		{"partition switched", switchPartition, inSharedTopic},
		{"partition switched out and in", switchPartitionOutAndIn, 0},
		{"table renamed", renameTable, harmless | inSharedTopic},
		{"table swapped", swapTable, 0},
		{"names exchanged", exchangeNames, 0},
		{"table created again", recreateTable, 0},
		{"CDC off and on", toggleCDC, 0},
		{"CDC off and on, start forged", toggleCDCAndForgeStart, 0},
		{"cleanup up to the position", cleanUpPublished, harmless},
		{"cleanup past the position", cleanUpUnpublished, inSharedTopic},
		{"database restored", restoreDatabase, everyTable},

		{"table masked", maskTable, 0},
		{"change table masked", maskChangeTable, 0},
		{"rows hidden by a policy", hideRows, 0},
		{"table's SELECT revoked", revokeSelect, 0},
		{"change table's SELECT denied", denyChanges, 0},

		{"pace changed", changePace, harmless},
		{"table deselected for a while", deselectTable, harmless},
		{"table paused for a while", pauseTable, harmless | inSharedTopic},
		{"time rounded and back while paused", whilePaused(alterAndBack(roundTime)), 0},
		{"cleanup while paused", whilePaused(cleanUpUnpublished), 0},
		{"exclusion changed", toggleExclusion, 0},
		{"filter changed", changeFilter, noHold | inSharedTopic},
		{"filter lost", loseFilter, 0},
		{"some rows reloaded", reloadSomeRows, noHold | inSharedTopic},
		{"mask changed", toggleMask, 0},
		{"key setting changed", changeKeySetting, 0},
		{"format changed", changeFormat, everyTable},

		{"copy killed", killCopy, harmless},
		{"copy killed before a commit", killBeforeCommit, harmless | needsFakeKafka | inSharedTopic},
		{"copy replaced", replaceCopy, harmless},
		{"replay killed", killReplay, harmless},

		{"broker restarted", restartBroker, harmless | needsFakeKafka},
		{"partitions added", addPartitions, harmless | inSharedTopic},
		{"topic compacted", compactTopic, harmless | needsRealKafka},
		{"topic deleted", deleteTopic, harmsTopic | losesRecords | inSharedTopic},
		{"topic created again", recreateTopic, harmsTopic | losesRecords | inSharedTopic},
		{"topic truncated", truncateTopic, harmsTopic | losesRecords | inSharedTopic},
		{"topic written by a stranger", writeAsStranger, losesRecords | inSharedTopic},
		{"topic wanted by another pipeline", startRival, harmless},
		{"partition restored", restorePartition, harmsTopic | losesRecords | needsFakeKafka | inSharedTopic},
		{"partition restored, real Kafka", restorePartition, losesRecords | needsRealKafka},
		{"offsets restored", restoreOffsets, everyTable | losesRecords | inSharedTopic},
		{"offsets deleted", deleteOffsets, everyTable | losesRecords | inSharedTopic},
		{"cluster restored", restoreCluster, everyTable | losesRecords | needsFakeKafka},
		{"cluster copied", copyCluster, noLoad | everyTable | losesRecords | needsFakeKafka | inSharedTopic},
		{"cluster copied in part", copyClusterInPart, everyTable | losesRecords | needsFakeKafka | inSharedTopic},

		{"registry wiped", wipeRegistry, everyTable | losesRecords | needsRegistry},
		{"registry swapped", swapRegistry, everyTable | losesRecords | needsRegistry},
		{"subjects deleted", deleteSubjects, losesRecords | needsRegistry},
	}
}
