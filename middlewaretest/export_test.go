package middlewaretest

// Faults returns what Check would fail the test with.
var Faults = faults
