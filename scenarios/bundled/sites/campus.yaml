format: 1
extends: hall
description: 24 halls, about 1 GW, each with its own plant
buildings: [A, B, C, D, E, F, G, H, I, J, K, L, M, N, O, P, Q, R, S, T, U, V, W, X]
