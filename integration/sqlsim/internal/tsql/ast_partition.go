package tsql

// PartitionPrefix is the schema of a [Call] of a partition function.
const PartitionPrefix = "$PARTITION"

// CreatePartitionFunction is CREATE PARTITION FUNCTION.
type CreatePartitionFunction struct {
	Name       string
	Type       TypeName
	Right      bool
	Boundaries []Expr
}

// AlterPartitionFunction is SPLIT RANGE or, when Split is false, MERGE RANGE.
type AlterPartitionFunction struct {
	Name     string
	Split    bool
	Boundary Expr
}

// CreatePartitionScheme is CREATE PARTITION SCHEME, on the filegroup PRIMARY.
type CreatePartitionScheme struct{ Name, Function string }

// AlterPartitionScheme is ALTER PARTITION SCHEME ... NEXT USED.
type AlterPartitionScheme struct{ Name string }

// Placement is the ON clause of a table or an index. The zero value is the filegroup PRIMARY.
type Placement struct{ Scheme, Column string }

// Switch is the SWITCH clause of ALTER TABLE. A partition number is nil if it was not written.
type Switch struct {
	Target   ObjectName
	From, To Expr
}

// Rebuild is the REBUILD clause of ALTER TABLE. Partition is nil for all of them.
type Rebuild struct{ Partition Expr }

func (*CreatePartitionFunction) statement() {}
func (*AlterPartitionFunction) statement()  {}
func (*CreatePartitionScheme) statement()   {}
func (*AlterPartitionScheme) statement()    {}
