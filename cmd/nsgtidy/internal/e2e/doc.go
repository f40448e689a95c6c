// Package e2e tests the built nsgtidy binary, and real OpenTofu with the real azurerm provider, against the
// Azure Resource Manager simulator (armsim) on loopback. It has only tests.
//
// A test starts with newCloud in harness_test.go, and may run in parallel:
//
//	c := newCloud(t, armsim.Options{})
//	dir := c.workspace("upgraded")
//	c.nsgtidy(dir, "audit", "--terraform", ".").exits(2)
//	c.tofu(dir).apply()
//
// OpenTofu and the provider come from the conda environment at $NSGTIDY_TOOLS. ".ci/run install" creates it and
// prints its path. Tests that need these tools are skipped under -short. If the tools are missing, those tests
// are skipped too, or fail if $NSGTIDY_REQUIRE_TOOLS is set.
package e2e
