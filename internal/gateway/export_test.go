package gateway

// TypesWithin spares a test the tools that would fill the real limit.
var TypesWithin = (*Gateway).typesWithin
