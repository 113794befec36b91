// Opens a chunk of a replay. viz/replay.py says how it is packed.

import { request } from "./requests.js";

/** @param {number} number @returns {Promise<Float32Array>} shaped (unit, time) */
export async function openChunk(number) {
  const { body } = await request(`console/chunks/${number}`);
  const inflated = new Response(body?.pipeThrough(new DecompressionStream("deflate")));
  const planes = new Uint8Array(await inflated.arrayBuffer());
  const size = planes.length / 4;
  const bits = new Uint32Array(size);
  for (let i = 0, sum = 0; i < size; i++) {
    const low = planes[i] | (planes[size + i] << 8);
    sum = (sum + (low | (planes[2 * size + i] << 16) | (planes[3 * size + i] << 24))) | 0;
    bits[i] = sum;
  }
  return new Float32Array(bits.buffer);
}
