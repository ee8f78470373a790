// Package harness runs the real ctcast binary between a database, Kafka and a
// schema registry, and looks at the result as any consumer could. It imports
// nothing from the product.
//
//	func TestAnInsertArrives(t *testing.T) {
//		env := harness.New(t)
//		env.Exec(`CREATE TABLE dbo.users (id int PRIMARY KEY, name varchar(20))`)
//		env.EnableCDC("dbo.users")
//		env.Stream("--snapshot", "never")
//		env.Exec(`INSERT dbo.users VALUES (1, 'Ada')`)
//		env.AwaitEvents("dbo.users", 1)
//		env.WantEvents("dbo.users", "c {id=1 name=Ada}")
//	}
//
// Methods end the test when they fail, so call them from the test's goroutine.
// Everything is stopped when the test ends; if it failed, the output of each
// process is logged. The test package's TestMain must call Main.
//
// Package rig, beneath this one, has shorthands for particular kinds of test.
package harness
